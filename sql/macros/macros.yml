version: 2

macros:
  - name: rank
    description: How much each feature tells about the target, best first by adjusted_gain.
    arguments:
      - &relation
        name: relation
        type: any
        description: "The rows: a ref(), a source(), a common table's name, or on DuckDB a file's path in single quotes."
      - &target
        name: target
        type: string
        description: "The column that holds the classes or numbers. Rows where it is missing are skipped."
      - &features
        name: features
        type: optional[list[string]]
        description: "The columns to look at. By default all but keys and nested or binary columns."
      - &exclude
        name: exclude
        type: list[string]
        description: "Columns to leave out."
      - &categorical
        name: categorical
        type: list[string]
        description: "Numbers or dates to treat as categories."
      - &group_by
        name: group_by
        type: list[string]
        description: "Columns, such as a month or a segment, each of whose values gets a result of its own."
      - &task
        name: task
        type: optional[string]
        description: "classification or regression. By default the target's type and values settle it."

  - name: entropy
    description: The entropy of a column's values, in bits.
    arguments:
      - *relation
      - &column_name
        name: column_name
        type: string
        description: "The column to measure."
      - *group_by

  - name: gini
    description: The Gini impurity of a column's values.
    arguments:
      - *relation
      - *column_name
      - *group_by

  - name: contingency
    description: The rows of each class (label), or a numeric target's mean, in each part that rank divides a feature into.
    arguments:
      - *relation
      - *target
      - name: feature
        type: string
        description: "The column to divide the rows by."
      - *categorical
      - *group_by
      - *task

  - name: confusion
    description: The rows with each pair of an actual and a predicted class.
    arguments:
      - *relation
      - &actual
        name: actual
        type: string
        description: "The column that holds the true classes."
      - name: predicted
        type: string
        description: "The column that holds the predicted classes."
      - *group_by

  - name: errors
    description: How far predicted numbers are from the actual ones, as rmse, mae and r2.
    arguments:
      - *relation
      - name: actual
        type: string
        description: "The column that holds the true numbers."
      - name: predicted
        type: string
        description: "The column that holds the predicted numbers."
      - *group_by

  - name: roc
    description: The ROC curve (threshold, fpr, tpr), thinned to about a thousand points.
    arguments:
      - *relation
      - *actual
      - &score
        name: score
        type: string
        description: "The column of numbers that is high for the positive class."
      - &positive
        name: positive
        type: any
        description: "The class that counts as positive. By default the greater of two."
      - *group_by

  - name: auc
    description: The area under the ROC curve, with ties pooled. NULL where the rows have only one class.
    arguments:
      - *relation
      - *actual
      - *score
      - *positive
      - *group_by

  - name: tree
    description: Grows a CART tree, and returns it as a model table with a row for each node.
    arguments:
      - *relation
      - *target
      - name: max_depth
        type: integer
        description: "The most tests on the way to a leaf, from 1 to 30. By default 4."
      - name: min_samples_leaf
        type: integer
        description: "The fewest rows in a leaf. By default 20."
      - name: prune
        type: optional[string]
        description: "'auto' keeps only the splits that chance does not explain. none keeps them all."
      - name: max_bins
        type: optional[integer]
        description: "Try thresholds only between this many bins of each feature, which is faster on a large table."
      - *features
      - *exclude
      - *categorical
      - *task

  - name: segments
    description: The leaves of a stored tree in plain words, with their training figures, best first.
    arguments:
      - &model
        name: model
        type: relation
        description: "The table of nodes that sqlsplit.tree, or Python's to_table or save_table, made."
      - *positive

  - name: predict
    description: The relation's columns, a prediction, and a probability for each class, from a stored model.
    arguments:
      - *model
      - *relation
      - name: prefix
        type: string
        description: "Put before the names of the new columns."
      - name: cutoff
        type: optional[float]
        description: "Predict the positive one of two classes from this probability up."
      - *positive
      - name: leaf
        type: boolean
        description: "Whether to add the number of each row's leaf, by which it joins to segments."

  - name: test_minimum_auc
    description: Fails where the AUC is below a bound, or is undefined.
    arguments:
      - &model_tested
        name: model
        type: relation
        description: "The tested model, which dbt supplies."
      - *actual
      - *score
      - name: at_least
        type: float
        description: "The lowest AUC that passes."
      - *positive
      - *group_by

  - name: test_no_target_leakage
    description: Fails for each feature that alone gives away the target.
    arguments:
      - *model_tested
      - *target
      - name: max_share
        type: optional[float]
        description: "Fail instead for each feature that explains more than this share of the target's entropy or variance."
      - *features
      - *exclude
      - *categorical
      - *task
