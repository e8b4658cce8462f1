{{ sqlsplit.rank(ref('buyers'), 'buyer') }}
