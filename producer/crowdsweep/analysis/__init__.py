"""What is made of the aggregates: tables, validation, doubts, confidence and totals."""
