{{ sqlsplit.confusion(ref('scored_loans'), 'risk', 'prediction') }}
