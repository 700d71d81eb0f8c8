# Add this base to any MSR recipe to tune it: two training subjects are held out, and both
# validation and `fourdet test` score them. Subject 4 performs only 13 of the 20 actions.
validation = dict(groups=[2, 5])
