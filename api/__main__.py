from opgold._cli import main

main()
