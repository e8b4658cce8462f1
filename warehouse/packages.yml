packages:
  - local: ../sql
