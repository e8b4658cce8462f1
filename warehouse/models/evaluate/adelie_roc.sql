{{ sqlsplit.roc(ref('scored_penguins'), 'species', 'probability_Adelie', positive='Adelie') }}
