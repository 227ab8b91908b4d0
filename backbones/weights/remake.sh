#!/bin/sh
# Remakes the shipped models in the current folder: sh remake.sh [ModelNet40]
# Without ModelNet it makes only the default model. docs/training.md has the times and the memory.
set -eu
TERMS="Trained on pointlk's simulator, which adds no terms to the project's licence."

# Tunnels and halls, for shape.
pointlk simulate tunnels --stations 4 --errors --kinds drift,bolted,shaft,sprayed,workings,hall,street --sites 3 --seed 140 --step 0.45 --people 1 --vehicles 1
pointlk simulate tunnels --stations 4 --kinds drift,sprayed,ribbed,segmental,lagged --sites 2 --seed 145 --step 0.45
pointlk simulate tunnels --stations 4 --errors --kinds hall,street --sites 5 --seed 150 --scanner spinning --vehicles 1
pointlk simulate tunnels --stations 3 --errors --kinds drift,workings,bolted --sites 2 --seed 160 --scanner handheld
pointlk simulate tunnels --stations 2 --visits 2 --changes all --errors --kinds heading,sprayed,ribbed --sites 2 --seed 170 --step 0.45

# Other sensors.
pointlk simulate sensors --stations 4 --kinds room,object --sites 14 --seed 200
pointlk simulate sensors --stations 4 --kinds trees --sites 8 --seed 200
pointlk simulate sensors --stations 4 --kinds terrain --sites 6 --seed 200
pointlk simulate sensors --stations 4 --kinds campus --sites 4 --seed 200
pointlk simulate sensors --stations 12 --kinds campus --sites 4 --seed 204

# Mostly tunnels that repeat, for reflectance.
KINDS=blank,niches,cabinets,segmental,sprayed,ribbed,lagged,vertical,drift,hall
pointlk simulate sites --stations 3 --errors --kinds $KINDS --sites 3 --seed 100 --step 0.45
pointlk simulate sites --stations 3 --errors --kinds $KINDS --sites 1 --seed 110 --scanner handheld
pointlk simulate sites --stations 3 --errors --kinds blank,niches,segmental,sprayed,drift --sites 1 --seed 120 --scanner spinning --step 0.2
pointlk simulate sites --stations 3 --errors --kinds blank --sites 6 --seed 130

# From BACKBONE-lk, with so many steps for the descriptor and so many for reflectance.
finish() {
    pointlk train tunnels sensors --model "$1-lk.safetensors" --parts patches --steps "$2" --terms "$TERMS" -o "$1-shape.safetensors"
    pointlk train sites --model "$1-shape.safetensors" --parts reflectance-lk,reflectance-patches --steps "$3" --terms "$TERMS" -o "$1-tunnel.safetensors"
}

# The default model starts from nothing.
pointlk train tunnels sensors --backbone pointnet --parts lk --steps 4000 --terms "$TERMS" -o pointnet-lk.safetensors
finish pointnet 20000 4000
[ $# -gt 0 ] || exit 0

# The papers' route: classify ModelNet, then align its rotated pairs, then scans.
pointlk pretrain "$1" --backbone pointnet --set widths=64,64,128,1024 --steps 7000 -o pointnet-classifier.safetensors
pointlk pretrain "$1" --backbone igcn --steps 5500 -o igcn-classifier.safetensors
pointlk pretrain "$1" --backbone mgsagc --set weights=matrix --set width=1024 --set channels=192 --set convolved=31 --steps 18000 -o mgsagc-classifier.safetensors
# LK converges as often on these small networks as on the whole ones, and far sooner.
pointlk pretrain "$1" --backbone igcn --set depths=2 --set neighbours=4 --set radius=0.15 --set width=384 --steps 400 -o igcn-slim.safetensors
pointlk pretrain "$1" --backbone mgsagc --set modules=1 --set scales=2 --set harmonics=1 --set channels=48 --set convolved=16 --set width=384 --steps 400 -o mgsagc-slim.safetensors

pointlk train "$1" --backbone pointnet --parts lk --steps 8000 -o pointnet-whole.safetensors
pointlk train "$1" --model igcn-slim.safetensors --parts lk --steps 4000 -o igcn-whole.safetensors
pointlk train "$1" --model mgsagc-slim.safetensors --parts lk --steps 2500 -o mgsagc-whole.safetensors
pointlk train "$1" --model pointnet-whole.safetensors --parts patches --steps 2500 -o pointnet-modelnet.safetensors
pointlk train "$1" --model igcn-whole.safetensors --parts patches --steps 600 -o igcn-modelnet.safetensors
pointlk train "$1" --model mgsagc-whole.safetensors --parts patches --steps 800 -o mgsagc-modelnet.safetensors

for backbone in igcn mgsagc; do
    pointlk train tunnels --model $backbone-modelnet.safetensors --parts lk --steps 2000 --terms "$TERMS" -o $backbone-lk.safetensors
    finish $backbone 3000 2500
done
