{{ sqlsplit.confusion(ref('scored_penguins'), 'species', 'prediction') }}
