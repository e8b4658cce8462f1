{{ sqlsplit.rank(ref('penguins'), 'species', group_by='year') }}
