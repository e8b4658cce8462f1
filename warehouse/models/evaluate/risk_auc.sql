{{ sqlsplit.auc(ref('scored_loans'), 'risk', 'probability_bad', positive='bad') }}
