#!/bin/sh
# Stands in for training: it reads a dataset, prints progress and writes a "model".
set -eu
echo "on $WEIR_TARGET with GPUs $CUDA_VISIBLE_DEVICES"
for epoch in $(seq "$EPOCHS"); do echo "epoch $epoch"; done
awk -F, 'NR > 1 { sum += $2 } END { print "mean lesion:", sum / (NR - 1), "mm" }' \
    "$WEIR_INPUTS"/*/scans.csv >"$WEIR_OUTPUT/model.txt"
