from django.db import models


class Order(models.Model):
    name = models.TextField()

    def ship(self):
        return f"{self.name} of {Order.objects.filter(name=self.name).count()}"


class Report(models.Model):
    style = models.TextField()
    state = models.TextField(default="pending")
    text = models.TextField(default="")


class Sweep(models.Model):
    """One run of the housekeeping."""

    deleted = models.IntegerField()
