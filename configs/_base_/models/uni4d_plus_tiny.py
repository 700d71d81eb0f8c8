# Uni4D+ for CPUs. docs/pretraining.md says what each change adds. Its dataset needs views=2.
_base_ = 'uni4d_tiny.py'

model = dict(
    # The decoder can answer only from what the encoder saw.
    place_noise=0.7,
    decoded_share=0.25,
    neck=dict(cross_attention=True, visible_position=False),
    heads=dict(
        geometry=dict(loss=dict(weight=3.0)),
        latent=dict(center=True),
        agreement=dict(
            type='AgreementHead', segments=3, hidden_channels=None, loss=dict(temperature=0.1)
        ),
        spread=dict(type='TokenSpreadHead'),
    ),
)
