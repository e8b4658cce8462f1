version: 2

models:
  - name: buyer_ranking
    description: How much each fact about a customer tells about whether they buy.
  - name: buyers_by_age
    description: The counts behind the gain of age.
  - name: species_ranking_by_year
    description: The features that tell the species apart, in each season.
  - name: earlier_penguins
    description: The rows to learn from.
    data_tests:
      - sqlsplit.no_target_leakage:
          arguments: {target: species}
  - name: later_penguins
    description: The rows to judge by.
  - name: species_tree
    description: The tree, with a row for each node.
  - name: scored_penguins
    description: The last season's penguins, each with a predicted species and the probability of each.
    columns:
      - name: prediction
        data_tests: [not_null]
    data_tests:
      - sqlsplit.minimum_auc:
          arguments: {actual: species, score: probability_Adelie, positive: Adelie, at_least: 0.9}
  - name: species_confusion
    description: Actual against predicted species.
  - name: adelie_roc
    description: The ROC curve for Adelie against the rest.
  - name: adelie_auc
    description: The area under that curve.
