import sqlsplit


def model(dbt, session):
    tree = sqlsplit.CART().fit(dbt.ref("earlier_penguins"), "species", exclude=["year"], con=session)
    return sqlsplit.to_table(tree, con=session)
