"""`make bench`: rq-delayed beside its peers, and as the work grows."""
