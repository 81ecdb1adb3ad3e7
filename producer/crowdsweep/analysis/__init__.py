"""What is made of the aggregates: tables, validation and the catalogue."""
