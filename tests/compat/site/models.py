from django.db import models


class Order(models.Model):
    name = models.TextField()

    def ship(self):
        return f"{self.name} of {Order.objects.filter(name=self.name).count()}"
