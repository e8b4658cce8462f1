"""From predictions to figures of quality. The rows are summed in the database."""
