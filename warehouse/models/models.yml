version: 2

models:
  - name: training_loans
    description: The loans to learn from.
    data_tests:
      - sqlsplit.no_target_leakage:
          arguments: {target: risk}
  - name: held_out_loans
    description: The loans to judge by.
  - name: risk_drivers
    description: How much each fact about a loan tells about its risk.
  - name: risk_tree
    description: The tree, with a row for each node.
  - name: risk_segments
    description: The tree's leaves in plain words, riskiest first.
  - name: scored_loans
    description: The held-out loans, each with its predicted risk, the probability of each risk, and its leaf.
    columns:
      - name: prediction
        data_tests: [not_null]
    data_tests:
      - sqlsplit.minimum_auc:
          arguments: {actual: risk, score: probability_bad, positive: bad, at_least: 0.65}
  - name: held_out_segments
    description: Each segment's share of bad risks, in training and among the held-out loans.
  - name: risk_confusion
    description: Actual against predicted risk.
  - name: risk_roc
    description: The ROC curve for bad risks.
  - name: risk_auc
    description: The area under that curve.
