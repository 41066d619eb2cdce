from feeler.cli.output import print_table


def test_cells_of_several_lines_or_wide_letters_stay_in_their_columns(capsys):
    print_table(("arm", "reason", "n"), [("腕腕", "one\n[b]two[/b]", "1"), ("a", "", "22")])
    assert capsys.readouterr().out.splitlines() == [
        "arm    reason       n",
        "----------------------",
        "腕腕   one          1",
        "       [b]two[/b]",
        "a                   22",
    ]
