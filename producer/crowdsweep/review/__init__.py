"""The review page: its server, the work that it keeps, and in `page` what the browser runs."""
