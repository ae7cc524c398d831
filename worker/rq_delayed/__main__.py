from rq_delayed.cli import main

main()
