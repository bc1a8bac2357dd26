"""The controllers that delete what is left over: orphaned objects, finished pods and namespaces' contents."""
