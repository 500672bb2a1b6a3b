#!/usr/bin/env bash
# Which customers will not order again in 90 days? Run it in an empty folder:    run.sh FOLDER [OPTION]...
# FOLDER holds four tables of Microsoft's Northwind sample as CSV files, named as below. Options go to train.
set -euo pipefail
tables=("${1:?Name the folder of the tables}"/northwind_{orders,order_details,customers,products}.csv)

tabwright outcomes "${tables[0]}" --entity customerID --time orderDate --ahead 90d --outcome none \
  --out rows.csv --latest now.csv
tabwright train rows.csv --target outcome --time date --related "${tables[@]}" --out run "${@:2}"
tabwright predict run now.csv --related "${tables[@]}" --out predictions.csv
