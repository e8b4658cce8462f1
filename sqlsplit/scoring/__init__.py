"""From a model to the SQL that scores rows with it. There is no other way to predict."""
