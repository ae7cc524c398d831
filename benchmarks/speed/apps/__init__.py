"""The same three jobs for each system. Running a module enqueues them: MODULE KIND COUNT [FIRST_DUE SPAN]."""
