"""What passes between the operator and the timer.

Both import this package, so it uses only the standard library: users' apps have no pydantic, and the operator
imports neither rq nor redis.
"""
