# The measured results of docs/recipes.md, which says how they were measured.
# No weights are published. Training Minutes are on one CPU core.
Collections:
  - Name: P4Transformer
    README: docs/methods.md
  - Name: PPTr
    README: docs/methods.md
  - Name: GATS
    README: docs/gats.md
  - Name: Uni4D
    README: docs/methods.md

Models:
  - Name: p4transformer/p4t-tiny_msr
    In Collection: P4Transformer
    Config: configs/p4transformer/p4t-tiny_msr.py
    Metadata:
      Training Minutes: 6.2
    Results:
      - Task: Action Recognition
        Dataset: MSR-Action3D
        Metrics:
          Top 1 Accuracy: 91.9
          Top 1 Accuracy (published protocol): 91.6
  - Name: pptr/pptr-tiny_msr
    In Collection: PPTr
    Config: configs/pptr/pptr-tiny_msr.py
    Metadata:
      Training Minutes: 11.3
    Results:
      - Task: Action Recognition
        Dataset: MSR-Action3D
        Metrics:
          Top 1 Accuracy: 91.6
          Top 1 Accuracy (published protocol): 91.3
  - Name: gats/gats-tiny_msr
    In Collection: GATS
    Config: configs/gats/gats-tiny_msr.py
    Metadata:
      Training Minutes: 13.0
    Results:
      - Task: Action Recognition
        Dataset: MSR-Action3D
        Metrics:
          Top 1 Accuracy: 90.9
          Top 1 Accuracy (published protocol): 90.6
  - Name: uni4d/p4t-tiny_msr_finetune
    In Collection: Uni4D
    Config: configs/uni4d/p4t-tiny_msr_finetune.py
    Metadata:
      Training Minutes: 4.7
      Load From: uni4d/p4t-tiny_msr_pretrain
    Results:
      - Task: Action Recognition
        Dataset: MSR-Action3D
        Metrics:
          Top 1 Accuracy: 89.6
          Top 1 Accuracy (published protocol): 89.2
  - Name: p4transformer/p4t-tiny_shrec28
    In Collection: P4Transformer
    Config: configs/p4transformer/p4t-tiny_shrec28.py
    Metadata:
      Training Minutes: 11.5
    Results:
      - Task: Action Recognition
        Dataset: SHREC'17, 28 classes
        Metrics:
          Top 1 Accuracy: 91.0
  - Name: p4transformer/p4t-tiny_shrec28-pre
    In Collection: Uni4D
    Config: configs/p4transformer/p4t-tiny_shrec28.py
    Metadata:
      Training Minutes: 10.1
      Load From: uni4d/p4t-tiny_msr_pretrain
    Results:
      - Task: Action Recognition
        Dataset: SHREC'17, 28 classes
        Metrics:
          Top 1 Accuracy: 91.5
  - Name: uni4d/p4t-tiny_msr_pretrain
    In Collection: Uni4D
    Config: configs/uni4d/p4t-tiny_msr_pretrain.py
    Metadata:
      Training Minutes: 4.1
    Results:
      - Task: Self-Supervised Action Recognition
        Dataset: MSR-Action3D
        Metrics:
          Nearest Neighbour: 66.3
          Linear Probe: 77.4
  - Name: pptr/pptr-tiny_msr-joined
    In Collection: PPTr
    Config: configs/pptr/pptr-tiny_msr-joined.py
    Metadata:
      Training Minutes: 8.6
    Results:
      - Task: Action Segmentation
        Dataset: Constructed from MSR-Action3D
        Metrics:
          Frame Accuracy: 83.2
          Edit: 55.9
          F1@10: 58.7
          F1@25: 57.8
          F1@50: 55.3
  - Name: demo/p4t-tiny_scenes
    In Collection: P4Transformer
    Config: configs/demo/p4t-tiny_scenes.py
    Metadata:
      Training Minutes: 1.9
    Results:
      - Task: Semantic Segmentation
        Dataset: Synthetic scenes
        Metrics:
          mIoU: 91.3
  - Name: demo/p4t-tiny_scenes_1frame
    In Collection: P4Transformer
    Config: configs/demo/p4t-tiny_scenes_1frame.py
    Metadata:
      Training Minutes: 0.8
    Results:
      - Task: Semantic Segmentation
        Dataset: Synthetic scenes
        Metrics:
          mIoU: 64.5
