# Means over seeds, from docs/results.jsonl. Written by tools/write_results.py.
Collections:
- Name: pst_transformer
  README: docs/recipes.md
- Name: p4transformer
  README: docs/recipes.md
- Name: uni4d
  README: docs/recipes.md
- Name: mast_pre
  README: docs/recipes.md
Models:
- Name: pst_transformer/pst-small_msr
  In Collection: pst_transformer
  Config: configs/pst_transformer/pst-small_msr.py
  Metadata:
    Training Minutes: '18.1'
    Training Resources: AMD EPYC
    Seeds: 3
  Results:
  - Task: 3D Action Recognition
    Dataset: MSR-Action3D
    Metrics:
      All 297: 91.4
      The published 287: 91.1
- Name: p4transformer/p4t-small_shrec28
  In Collection: p4transformer
  Config: configs/p4transformer/p4t-small_shrec28.py
  Metadata:
    Training Minutes: "8.5\u20139.8"
    Training Resources: AMD EPYC
    Seeds: 3
  Results:
  - Task: Hand Gesture Recognition
    Dataset: SHREC'17, 28 classes
    Metrics:
      Top-1: 93.7
- Name: uni4d/p4t-tiny_msr_linear
  In Collection: uni4d
  Config: configs/uni4d/p4t-tiny_msr_linear.py
  Metadata:
    Training Minutes: "1.1\u20131.2"
    Training Resources: AMD EPYC
    Seeds: 3
    Starts From: uni4d/p4t-tiny_msr_pretrain
  Results:
  - Task: 3D Action Recognition
    Dataset: MSR-Action3D
    Metrics:
      All 297: 82.9
      The published 287: 82.6
- Name: uni4d/p4t-tiny_msr_pretrain
  In Collection: uni4d
  Config: configs/uni4d/p4t-tiny_msr_pretrain.py
  Metadata:
    Training Minutes: "4.8\u20135.0"
    Training Resources: AMD EPYC
    Seeds: 3
  Results:
  - Task: 3D Action Recognition
    Dataset: MSR-Action3D
    Metrics:
      Nearest neighbour: 64.4
      Linear: 76.4
- Name: mast_pre/p4t-tiny_msr_pretrain
  In Collection: mast_pre
  Config: configs/mast_pre/p4t-tiny_msr_pretrain.py
  Metadata:
    Training Minutes: '3.4'
    Training Resources: AMD EPYC
    Seeds: 1
  Results:
  - Task: 3D Action Recognition
    Dataset: MSR-Action3D
    Metrics:
      Nearest neighbour: 49.8
      Linear: 63.3
