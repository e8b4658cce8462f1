{{ sqlsplit.rank(ref('training_loans'), 'risk', exclude=['fold']) }}
