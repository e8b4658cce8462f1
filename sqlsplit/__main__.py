from sqlsplit.cli import main

main(prog_name="sqlsplit")
