{{ sqlsplit.contingency(ref('buyers'), 'buyer', 'age') }}
