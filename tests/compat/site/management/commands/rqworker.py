from django_rq.management.commands import rqworker

from compat.site import housekeeping


class Command(rqworker.Command):
    """Django runs its checks before `handle`, and they load the URLs."""

    def handle(self, *queues, **options):
        housekeeping.book_once()
        super().handle(*(queues or ("high", "default")), **options | {"with_scheduler": True})
