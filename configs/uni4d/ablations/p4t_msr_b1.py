# B1: geometry alone, as in A0.
_base_ = 'p4t_msr_a0.py'
