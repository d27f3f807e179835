"""Durable jobs. `service.Service` is the way in."""
