module dray.example/dray/clients/go

go 1.24
