"""Networks as plain tables, hypotheses, and the contact with pgmpy."""
