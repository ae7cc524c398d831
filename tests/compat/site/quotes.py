"""A task of django-tasks."""

from django_tasks import task

from compat.site.models import Order


@task(queue_name="tasks", takes_context=True)
def quote(context, name):
    return {"order": Order.objects.get(name=name).name, "attempt": context.attempt}
