{{ sqlsplit.predict(ref('risk_tree'), ref('held_out_loans'), leaf=true) }}
