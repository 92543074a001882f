name: finetune
gpus: "H100:8"
time: 6h
class: sovereign
inputs: [ct-deid]
tier: urgent
max_cost: 400
workdir: code
portable: true
env: {EPOCHS: "3"}
run: ./train.sh
