{{ sqlsplit.predict(ref('species_tree'), ref('later_penguins')) }}
