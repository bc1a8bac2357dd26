"""The Clients that carry requests and watches: in process, over HTTP, and through a link that chaos can cut."""
