"""What components are built on: a Client, a Clock and informers. They work in virtual and in real time."""
