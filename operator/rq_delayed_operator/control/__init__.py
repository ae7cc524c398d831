"""All of the operator's I/O: the watches, and one level-triggered loop for each resource."""
