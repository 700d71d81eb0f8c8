"""``fourdet test``, from a checkout."""

if __name__ == '__main__':
    from from_checkout import run

    run('test')
