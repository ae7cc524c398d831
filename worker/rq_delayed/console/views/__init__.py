"""The console's pages, and the changes that their forms ask for."""
