# The linear probe. The paper gives no recipe, so this is the fine-tuning one, encoder frozen.
_base_ = 'p4t_msr_finetune.py'

model = dict(freeze_encoder=True, head=dict(type='MaxPoolHead', hidden_channels=None))
