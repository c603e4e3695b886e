def cause():
    from shop.units import started_kilos

    assert [started_kilos(grams) for grams in (0, 1, 999, 1000, 1001, 5000)] == [0, 1, 1, 1, 2, 5]


def amounts():
    from shop.checkout import amount_due

    assert amount_due({"tea": 4}, "home", "SPRING") == 2424
    assert amount_due({"tea": 8}, "abroad") == 5200
    assert amount_due({"teapot": 3, "kettle": 1}, "home", "STAFF") == 10830
    assert amount_due({"tea": 1}, "home", "STAFF") == 884
    assert amount_due({"tea": 1, "kettle": 1}, "abroad", "EXPIRED") == 5950
