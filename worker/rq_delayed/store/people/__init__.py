"""What people have done, in the console or on the command line."""
