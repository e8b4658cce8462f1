{{ sqlsplit.segments(ref('risk_tree'), positive='bad') }}
