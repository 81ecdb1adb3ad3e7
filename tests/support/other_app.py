"""Somebody else's Celery app, with Celery's usual settings."""

from celery import Celery

app = Celery("other", set_as_current=False)
