"""A small shop: each order leaves work to do now, soon and much later."""
