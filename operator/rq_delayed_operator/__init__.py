"""The Kubernetes operator: turns a DelayedQueue into a timer and autoscaled workers."""
