"""How the papers' one-stage networks learn: batches, assignment and losses."""
