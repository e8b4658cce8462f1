-- The tree does not see sex, marital status, origin or age.
{{ sqlsplit.tree(ref('training_loans'), 'risk', exclude=['fold', 'personal_status', 'foreign_worker', 'age']) }}
