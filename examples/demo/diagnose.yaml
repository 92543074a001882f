name: diagnose
gpus: "H100:4"
time: 1h
inputs: [ct-scans]            # patient data, which makes the job restricted
tier: urgent
workdir: code
portable: true
env: {EPOCHS: "1"}
run: ./train.sh
