"""Job queues: `queues` is the client, and a `worker` holds its batch by a `lease`."""
